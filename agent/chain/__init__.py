"""The way from "make this call" to a confirmed receipt. Nothing here knows Mettle's contracts."""
