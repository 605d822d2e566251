# Your own function on a format whose scales and zero points lie apart. Run it with --allow-code.
wdsl 1

matmul decode {
  shape    = 512x8x1024
  a        = int4_g128z
  backend  = python(call = "int4.py:prepare")
  baseline = numpy
}
