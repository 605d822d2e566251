matmul bench {
  shape = 256x8x256
  expect rate >= 20
  expect rate >= 20ms
  expect rate == 20 TFLOPS
  expect rate >= 20 TFLOPS within 5
  expect rate >= 20 TFLOPS on H100
  expect tflops >= 20
  expect speedup >= 2
  expect rate >= 1 TFLOPS and time < 1ms
}
