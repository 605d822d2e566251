matmul bench {
  case a {
    m = 1
  case b {
    m = 2
  }
}
