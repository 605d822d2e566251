"""ggml's byte layout of every format that has a `Coding`, one module a family."""

from wdsl.formats.ggml.layouts import k_quants, lookup, simple

LAYOUTS = simple.LAYOUTS | k_quants.LAYOUTS | lookup.LAYOUTS
