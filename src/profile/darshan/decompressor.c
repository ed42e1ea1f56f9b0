#include "profile/darshan/decompressor.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

constexpr int INPUT_SIZE = 32 << 10;

static size_t get_remaining_size(struct decompressor_buffer buffer)
{
    return buffer.end - buffer.position;
}

void decompressor_free(struct darshan_decompressor *decompressor)
{
    inflateEnd(&decompressor->zlib);
#ifdef HAVE_BZIP2
    BZ2_bzDecompressEnd(&decompressor->bzip2);
#endif
    free(decompressor->buffer);
}

// Each decoder converts part of `input` to `output`, and returns an error message or null.

static const char *decompress_zlib_chunk(struct darshan_decompressor *decompressor)
{
    z_stream *stream = &decompressor->zlib;
    if (!decompressor->mid_stream && (stream->state ? inflateReset(stream) : inflateInit(stream)) != Z_OK)
        return "zlib inflate initialization failed";
    stream->next_in = (Bytef *)decompressor->input.position;
    stream->avail_in = get_remaining_size(decompressor->input);
    stream->next_out = (Bytef *)decompressor->output.position;
    stream->avail_out = get_remaining_size(decompressor->output);
    int status = inflate(stream, Z_NO_FLUSH);
    decompressor->input.position = (char *)stream->next_in;
    decompressor->output.position = (char *)stream->next_out;
    decompressor->mid_stream = status != Z_STREAM_END;
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
        return nullptr;
    return stream->msg ?: zError(status);
}

#ifdef HAVE_BZIP2
static const char *decompress_bzip2_chunk(struct darshan_decompressor *decompressor)
{
    bz_stream *stream = &decompressor->bzip2;
    if (!decompressor->mid_stream) {
        BZ2_bzDecompressEnd(stream);
        if (BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
            return "BZ2_bzDecompressInit failed";
    }
    stream->next_in = decompressor->input.position;
    stream->avail_in = get_remaining_size(decompressor->input);
    stream->next_out = decompressor->output.position;
    stream->avail_out = get_remaining_size(decompressor->output);
    int status = BZ2_bzDecompress(stream);
    decompressor->input.position = stream->next_in;
    decompressor->output.position = stream->next_out;
    decompressor->mid_stream = status != BZ_STREAM_END;
    return status == BZ_OK || status == BZ_STREAM_END ? nullptr : "BZ2_bzDecompress failed";
}
#endif

static const char *copy_raw_chunk(struct darshan_decompressor *decompressor)
{
    size_t size = MIN(get_remaining_size(decompressor->output), get_remaining_size(decompressor->input));
    decompressor->output.position = mempcpy(decompressor->output.position, decompressor->input.position, size);
    decompressor->input.position += size;
    return nullptr;
}

static const char *(*const chunk_decoders[])(struct darshan_decompressor *decompressor) = {
    [DARSHAN_ZLIB] = decompress_zlib_chunk,
#ifdef HAVE_BZIP2
    [DARSHAN_BZIP2] = decompress_bzip2_chunk,
#endif
    [DARSHAN_RAW] = copy_raw_chunk,
};

static const char *refill_input_buffer(struct darshan_decompressor *decompressor)
{
    size_t size = MIN(decompressor->unread.length, INPUT_SIZE);
    if (!decompressor->buffer)
        decompressor->buffer = xreallocarray(nullptr, INPUT_SIZE, 1);
    ssize_t bytes_read = pread(decompressor->log->fd, decompressor->buffer, size, decompressor->unread.offset);
    if (bytes_read <= 0)
        return bytes_read < 0 ? strerror(errno) : "unexpected end of file";
    decompressor->input = (struct decompressor_buffer){decompressor->buffer, decompressor->buffer + bytes_read};
    decompressor->unread.offset += bytes_read;
    decompressor->unread.length -= bytes_read;
    return nullptr;
}

size_t decompressor_fill_block(struct darshan_decompressor *decompressor, char *block, size_t capacity)
{
    decompressor->output = (struct decompressor_buffer){block, block + capacity};
    while (get_remaining_size(decompressor->output) && !decompressor->error_message) {
        bool input_empty = !get_remaining_size(decompressor->input);
        const char *previous_position = decompressor->output.position;
        if (input_empty && decompressor->unread.length) {
            decompressor->error_message = refill_input_buffer(decompressor);
        } else if (input_empty && !decompressor->mid_stream) {
            break;
        } else {
            decompressor->error_message = chunk_decoders[decompressor->log->header.compression](decompressor);
            if (input_empty && decompressor->mid_stream && decompressor->output.position == previous_position)
                decompressor->error_message = "a compressed stream is truncated";
        }
    }
    return decompressor->output.position - block;
}
