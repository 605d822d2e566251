"""Operands and verification for `matmul`."""

from wdsl.kinds.matmul.verifier import MatmulVerifier as verifier

__all__ = ["verifier"]
