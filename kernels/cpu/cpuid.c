// Reads the x86 registers that say which instruction sets the CPU has and the system has enabled.
#include <cpuid.h>
#include <stdint.h>

#include "export.h"

// In order: leaf 1's ecx, leaf 7's ebx and ecx, leaf 7.1's eax, and xcr0. What the CPU lacks stays 0.
WDSL_EXPORT void wdsl_cpuid(uint32_t registers[5]) {
  unsigned last_subleaf = 0, unused;
  __get_cpuid(1, &unused, &unused, &registers[0], &unused);
  __get_cpuid_count(7, 0, &last_subleaf, &registers[1], &registers[2], &unused);
  if (last_subleaf >= 1) __get_cpuid_count(7, 1, &registers[3], &unused, &unused, &unused);
  if (registers[0] & bit_OSXSAVE) __asm__("xgetbv" : "=a"(registers[4]), "=d"(unused) : "c"(0));
}
