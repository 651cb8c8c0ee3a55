// Rust's standard library takes its random numbers from this library, which Wine 8 lacks. It goes into the tests' prefix only.

#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) {
  return RtlGenRandom(bytes, (ULONG)count);
}
