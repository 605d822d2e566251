matmul bench {
  shape = 256x8x256
  where a = f16
}
