matmul bench {
  m = 64; n = 8; k = [256, 4000]

  case blocks { a = q6_K }
  case layout { k = 256; a = q4_0; layout = nn }
  case padded { k = 256; a = q4_0; lda = 500 }
  case tight { lda = 100 }
  case mixed { a = i8; b = f16; c = f32 }
  case precision { mul = i8; acc = i32 }
  case scaled { a = i8; alpha = 0.5 }
  case wide { a = i8; data = uniform(0, 255) }
  case fractional { a = u8; data = constant(0.5) }
  case overflowing { a = f16; data = constant(1e6) }
  case grouped { ranks = 4; group = 3; clock = device }
}
