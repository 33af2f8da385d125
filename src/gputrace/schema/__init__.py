"""The public formats: raw records, datasets and diagnostics. No third-party imports."""
