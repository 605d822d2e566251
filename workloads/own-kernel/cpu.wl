# Your own C kernel at two tile sizes, beside wdsl's. Run it with --allow-code.
wdsl 1

matmul mine {
  shape    = 250x130x500
  layout   = nn
  backend  = cpu(kernel = "cpu.toml", params(tile = [16, 64]))
  baseline = cpu
}
