"""OpenID Connect: tokens from the operator's identity provider, and the dashboard's sign-in."""
