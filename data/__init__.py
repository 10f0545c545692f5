"""Questions, portrait manifests and card templates."""
