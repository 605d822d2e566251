expect rate >= steps * 1 GOPS

matmul bench {
  shape = 256x8x256
  a     = [f32, f16]
  expect rate >= 1 TFLOPS where a == bf16
  expect rate >= 2 TFLOPS where a == f16
}
