"""The `edgewise` command: parse, call, print."""
