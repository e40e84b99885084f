"""The `xiao-hei` command: one module per subcommand, and the only code that prints or exits."""
