"""The results folder, the terminal table, figures and the report. Reads tables only."""
