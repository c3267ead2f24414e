"""Plots of rpcg's results: one module a kind of result, and one row in command.KINDS."""
