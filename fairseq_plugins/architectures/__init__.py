"""The models. Each module registers its own, and is found by being here."""
