matmull first {
  shape = 64x64x64
}

matmul second {
  shpae   = 64x64x64
  a       = [f16, q6k]
  stat    = average
  backend = vulcan(path = intdot)
  dtype   = f16
  threads = 4
  hidden  = 4096
  batch   = hidden
}
