"""Configs × seeds into one table: definition → jobs → stored results → tables and figures."""
