matmul bench {
  shape = 256x8x256
  expect rate >= 20 TFLOP
}
