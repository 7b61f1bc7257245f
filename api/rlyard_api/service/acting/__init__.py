"""Running exported policies on onnxruntime. Only `model` and `trees` import it or NumPy."""
