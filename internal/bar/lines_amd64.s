#include "textflag.h"

// Copies CX bytes from SI to DI, a 64-byte line at a time.
#define COPY_LINES(LOAD, STORE) \
	JMP   test       \
line:                \
	LOAD  0(SI), Y0  \
	LOAD  32(SI), Y1 \
	STORE Y0, 0(DI)  \
	STORE Y1, 32(DI) \
	ADDQ  $64, SI    \
	ADDQ  $64, DI    \
test:                \
	SUBQ  $64, CX    \
	JGE   line       \
	VZEROUPPER

TEXT ·storeStreaming(SB), NOSPLIT, $0-48
	MOVQ window_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	COPY_LINES(VMOVDQU, VMOVNTDQ)
	RET

TEXT ·loadStreaming(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ window_base+24(FP), SI
	MOVQ dst_len+8(FP), CX
	COPY_LINES(VMOVNTDQA, VMOVDQU)
	RET

TEXT ·fence(SB), NOSPLIT, $0-0
	MFENCE
	RET
