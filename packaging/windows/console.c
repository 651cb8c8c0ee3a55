// Becomes calvaria.com, which a shell finds before calvaria.exe.
//
// A shell does not wait for a program that has no console of its own, and never learns its exit code. This one has a
// console: it starts calvaria.exe with the same words and streams, and waits for it.

#include <stdio.h>
#include <wchar.h>
#include <windows.h>

#define LONGEST_PATH 32768

int wmain(void) {
  static wchar_t program[LONGEST_PATH];
  DWORD length = GetModuleFileNameW(NULL, program, LONGEST_PATH);
  wcscpy(program + length - wcslen(L"com"), L"exe");

  STARTUPINFOW start = {
      .cb = sizeof start,
      .dwFlags = STARTF_USESTDHANDLES,
      .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
      .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
      .hStdError = GetStdHandle(STD_ERROR_HANDLE),
  };
  PROCESS_INFORMATION child;
  if (!CreateProcessW(program, GetCommandLineW(), NULL, NULL, TRUE, 0, NULL, NULL, &start, &child)) {
    fputs("calvaria.exe cannot be started: it must be beside calvaria.com.\n", stderr);
    return 1;
  }
  DWORD code = 1;
  WaitForSingleObject(child.hProcess, INFINITE);
  GetExitCodeProcess(child.hProcess, &code);
  return (int)code;
}
