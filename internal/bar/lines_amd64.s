#include "textflag.h"

// Copies CX bytes from SI to DI, a 64-byte line at a time.
#define COPY_LINES(LOAD, STORE) \
	JMP   test          \
line:                   \
	LOAD  0(SI), X0     \
	LOAD  16(SI), X1    \
	LOAD  32(SI), X2    \
	LOAD  48(SI), X3    \
	STORE X0, 0(DI)     \
	STORE X1, 16(DI)    \
	STORE X2, 32(DI)    \
	STORE X3, 48(DI)    \
	ADDQ  $64, SI       \
	ADDQ  $64, DI       \
test:                   \
	SUBQ  $64, CX       \
	JGE   line

TEXT ·storeLines(SB), NOSPLIT, $0-48
	MOVQ window_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	COPY_LINES(MOVOU, MOVNTO)
	RET

TEXT ·loadLines(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ window_base+24(FP), SI
	MOVQ dst_len+8(FP), CX
	COPY_LINES(MOVNTDQA, MOVOU)
	RET

TEXT ·fence(SB), NOSPLIT, $0-0
	MFENCE
	RET
