"""Trained policies: acting, evaluating, filming and exporting."""
