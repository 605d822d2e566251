matmul bench {
  shape = 256x8x256
  a = [f16, f32
  batch = 2
}
