"""Makes the operands of a `matmul` case, and checks a kernel's output in three passes.

    checker = verifier(job, store=None, fresh_seed=1)
    checker.exact_pass(runnable).strength    # "full", unless the types leave some set inexact

All the passes:
    verifier      joins them into a `Verifier`
    timed         makes the operands that are timed
    served_a      fills the tensors of an A whose scales lie apart
    stored_a      reads the values of A, whatever its type
    arithmetic    reads from a plan how the product is rounded
    byte_levels   describes what b may be quantized to
    pairing       says which A and which column of B each column of C comes from
    activation    applies an activation, and bounds its error
    storage       fills a tensor's storage, and finds stray writes

The exact pass multiplies small integers, so that every bit of the result is known:
    exact         runs each set of operands in turn
    patterns      makes the sets, as a few rows of A and columns of B
    thinning      zeroes parts of B, so that sums fit the accumulator
    cycles        repeats a set to the case's full size
    exact_a       makes A's storage from a set's rows
    exact_call    makes one call and compares its whole output
    quantizer     adds sets for a kernel that quantizes b
    epilogue      adds a set for a bias and an activation
    routings      adds routings that crowd some experts, and that reach them all

The bounded pass compares the timed output with a product in f64:
    bounded       compares every element, or a sample and the suspects
    error_model   derives how far off a correct element can be
    projection    finds the suspects, at a small share of the product's cost
    recheck       compares later outputs with a verified one

The fresh pass changes b between calls, to show that each call does the work:
    fresh_pass    runs the calls and compares their times
    fresh         makes a new b, and checks one call on it

After a fault:
    causes        explains it from the wrong values
    shortcuts     makes more calls to see whether the kernel skips work
    failure       keeps the arrays for `--dump`
"""

from wdsl.verify.matmul.verifier import MatmulVerifier as verifier

__all__ = ["verifier"]
