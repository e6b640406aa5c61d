#include "textflag.h"

TEXT ·fence(SB), NOSPLIT, $0-0
	DSB $15 // SY: the whole system, loads and stores
	RET
