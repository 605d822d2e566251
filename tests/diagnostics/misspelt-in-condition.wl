matmul bench {
  shape = 256x8x256
  where a == q8_o
  where a not in [f16, q4_o]
  where q6_j != a
  where backend.path == avx3
  where layout == rows
  where n == tokens
}
