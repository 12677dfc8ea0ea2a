"""Pictures of the arms, drawn without a display."""
