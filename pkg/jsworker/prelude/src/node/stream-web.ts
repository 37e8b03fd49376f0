import * as compression from "../web/compression";
import * as encodingStreams from "../web/encoding-streams";
import * as streams from "../web/streams";

const { CompressionStream, DecompressionStream } = compression;

export default { ...streams, ...encodingStreams, CompressionStream, DecompressionStream };
