"""Operands and verification for `matmul`."""

from wdsl.verify.matmul.verifier import MatmulVerifier as verifier

__all__ = ["verifier"]
