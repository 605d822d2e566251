matmul bench {
  shape = 256x8x256
  expect rate >= 1 TFLOPS
    on "H100"
}
