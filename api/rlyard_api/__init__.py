"""The API. It never imports torch or Gymnasium."""
