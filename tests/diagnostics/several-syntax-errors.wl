matmul my bench {
  shape = 256x8x256
  a = [f16, f32
  batch = 1 +
    2
  case { n = 1, k = 256 }
}
