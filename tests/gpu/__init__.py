"""The checks that need a real GPU. tools/gpu-check runs them; docs/gpu-check.md describes them."""
