matmul bench {
  shape = 256x8x256
  where 1 < m < 5
}
