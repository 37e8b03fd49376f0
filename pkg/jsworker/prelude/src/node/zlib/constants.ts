// zlib.constants and zlib.codes.

/** Reads a list of NAME=VALUE. A name alone has the value that follows the one before, counting by `step`. */
function numbered(prefix: string, list: string, step = 1): Record<string, number> {
  const values: Record<string, number> = {};
  let next = 0;
  for (const item of list.split(/\s+/)) {
    const [name, value = next] = item.split("=");
    values[prefix + name] = Number(value);
    next = Number(value) + step;
  }
  return values;
}

const statuses = numbered(
  "Z_",
  "NEED_DICT=2 STREAM_END OK ERRNO STREAM_ERROR DATA_ERROR MEM_ERROR BUF_ERROR VERSION_ERROR",
  -1,
);

export const codes = {
  ...statuses,
  ...Object.fromEntries(Object.entries(statuses).map(([name, value]) => [value, name])),
} as Record<string, string | number>;

export const constants: Record<string, number> = {
  ...statuses,
  ...numbered(
    "Z_",
    `NO_FLUSH=0 PARTIAL_FLUSH SYNC_FLUSH FULL_FLUSH FINISH BLOCK DEFAULT_STRATEGY=0 FILTERED HUFFMAN_ONLY RLE FIXED
    DEFAULT_COMPRESSION=-1 NO_COMPRESSION BEST_SPEED BEST_COMPRESSION=9 MIN_LEVEL=-1 MAX_LEVEL=9 DEFAULT_LEVEL=-1
    MIN_WINDOWBITS=8 MAX_WINDOWBITS=15 DEFAULT_WINDOWBITS=15 MIN_CHUNK=64 MAX_CHUNK=Infinity DEFAULT_CHUNK=16384
    MIN_MEMLEVEL=1 MAX_MEMLEVEL=9 DEFAULT_MEMLEVEL=8`,
  ),
  ...numbered(
    "",
    `DEFLATE=1 INFLATE GZIP GUNZIP DEFLATERAW INFLATERAW UNZIP BROTLI_DECODE BROTLI_ENCODE ZSTD_COMPRESS ZSTD_DECOMPRESS
    ZLIB_VERNUM=4896`,
  ),
  ...numbered("BROTLI_OPERATION_", "PROCESS FLUSH FINISH EMIT_METADATA"),
  ...numbered(
    "BROTLI_PARAM_",
    "MODE QUALITY LGWIN LGBLOCK DISABLE_LITERAL_CONTEXT_MODELING SIZE_HINT LARGE_WINDOW NPOSTFIX NDIRECT",
  ),
  ...numbered(
    "BROTLI_",
    `MODE_GENERIC MODE_TEXT MODE_FONT DEFAULT_MODE=0 MIN_QUALITY=0 MAX_QUALITY=11 DEFAULT_QUALITY=11 MIN_WINDOW_BITS=10
    MAX_WINDOW_BITS=24 LARGE_MAX_WINDOW_BITS=30 DEFAULT_WINDOW=22 MIN_INPUT_BLOCK_BITS=16 MAX_INPUT_BLOCK_BITS=24`,
  ),
  ...numbered(
    "BROTLI_DECODER_",
    `RESULT_ERROR RESULT_SUCCESS RESULT_NEEDS_MORE_INPUT RESULT_NEEDS_MORE_OUTPUT NO_ERROR=0 SUCCESS NEEDS_MORE_INPUT
    NEEDS_MORE_OUTPUT PARAM_DISABLE_RING_BUFFER_REALLOCATION=0 PARAM_LARGE_WINDOW`,
  ),
  ...numbered(
    "BROTLI_DECODER_ERROR_FORMAT_",
    `EXUBERANT_NIBBLE=-1 RESERVED EXUBERANT_META_NIBBLE SIMPLE_HUFFMAN_ALPHABET SIMPLE_HUFFMAN_SAME CL_SPACE
    HUFFMAN_SPACE CONTEXT_MAP_REPEAT BLOCK_LENGTH_1 BLOCK_LENGTH_2 TRANSFORM DICTIONARY WINDOW_BITS PADDING_1 PADDING_2
    DISTANCE`,
    -1,
  ),
  ...numbered(
    "BROTLI_DECODER_ERROR_",
    `DICTIONARY_NOT_SET=-19 INVALID_ARGUMENTS ALLOC_CONTEXT_MODES ALLOC_TREE_GROUPS ALLOC_CONTEXT_MAP=-25
    ALLOC_RING_BUFFER_1 ALLOC_RING_BUFFER_2 ALLOC_BLOCK_TYPE_TREES=-30 UNREACHABLE`,
    -1,
  ),
  ...numbered(
    "ZSTD_",
    `e_continue e_flush e_end fast=1 dfast greedy lazy lazy2 btlazy2 btopt btultra btultra2 d_windowLogMax=100
    CLEVEL_DEFAULT=3`,
  ),
  ...numbered(
    "ZSTD_c_",
    `compressionLevel=100 windowLog hashLog chainLog searchLog minMatch targetLength strategy
    enableLongDistanceMatching=160 ldmHashLog ldmMinMatch ldmBucketSizeLog ldmHashRateLog contentSizeFlag=200
    checksumFlag dictIDFlag nbWorkers=400 jobSize overlapLog`,
  ),
  ...numbered(
    "ZSTD_error_",
    `no_error GENERIC=1 prefix_unknown=10 version_unsupported frameParameter_unsupported frameParameter_windowTooLarge
    corruption_detected=20 checksum_wrong literals_headerWrong dictionary_corrupted=30 dictionary_wrong
    dictionaryCreation_failed parameter_unsupported=40 parameter_combination_unsupported=41 parameter_outOfBound=42
    tableLog_tooLarge maxSymbolValue_tooLarge maxSymbolValue_tooSmall stabilityCondition_notRespected stage_wrong=60
    init_missing memory_allocation workSpace_tooSmall dstSize_tooSmall=70 srcSize_wrong dstBuffer_null
    noForwardProgress_destFull=80 noForwardProgress_inputEmpty`,
    2,
  ),
};
