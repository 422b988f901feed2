#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char* volatile kept;

int main(void) {
  char mode[16];
  if (scanf("%15s", mode) != 1 || !strcmp(mode, "crash")) abort();
  while (!strcmp(mode, "loop")) kept = mode;
  while (!strcmp(mode, "hog")) kept = memset(malloc(8 << 20), 1, 8 << 20);
  puts(mode);
}
