/* Encodings other than UTF-8. */
#pragma once

#include "base/buffer.h"

/* The code point of a byte. The five that Windows leaves out stay controls. */
uint32_t windows_1252(uint8_t byte);
