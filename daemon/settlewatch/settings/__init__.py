"""The settings schema, and the loading of it from YAML."""
