/* Prints the size of each instruction. A line of input has one, in hexadecimal bytes. */
#include "symbolize/support/x86.h"

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    for (char line[128]; fgets(line, sizeof line, stdin);) {
        uint8_t code[X86_MOST_BYTES] = { 0 };
        char *at = line;
        for (size_t i = 0; i < sizeof code; i++)
            code[i] = strtoul(at, &at, 16);
        printf("%d\n", x86_decode(code).size);
    }
    return 0;
}
