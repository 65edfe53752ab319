float from_header(float x) {
  return x * x + 1.0f;
}
