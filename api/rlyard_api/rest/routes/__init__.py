"""One router for each subject. A route only parses, calls the service layer and returns."""
