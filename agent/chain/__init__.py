"""The way from "make this call" to a confirmed receipt. Nothing here knows Mettle's contracts."""

import sys

import py_ecc  # noqa: F401

# eth-account brings in py_ecc, which lifts the recursion limit to 100,000 as it is first imported. Deeply nested JSON
# in a file or a reply would then overflow the C stack and kill the process. This limit is what py-evm needs.
sys.setrecursionlimit(12 * 1024)
