"""From YAML to one validated, frozen study."""
