"""The REST protocol: routes that parse, call the service layer and return."""
