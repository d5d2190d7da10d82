#include <string.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include "cli/inputs/images/image.h"

static int orientation_of(const void *bytes, size_t size) {
    static const char signature[] = "Exif\0"; /* which some writers carry over from JPEG */
    WebPDemuxer *file = WebPDemux(&(WebPData){bytes, size});
    WebPChunkIterator exif;
    int orientation = 1;
    if (file && WebPDemuxGetChunk(file, "EXIF", 1, &exif)) {
        bool has_signature =
            exif.chunk.size >= sizeof signature && !memcmp(exif.chunk.bytes, signature, sizeof signature);
        size_t start = has_signature ? sizeof signature : 0;
        orientation = exif_orientation(exif.chunk.bytes + start, exif.chunk.size - start);
        WebPDemuxReleaseChunkIterator(&exif);
    }
    WebPDemuxDelete(file);
    return orientation;
}

bool decode_webp(const char *path, const void *bytes, size_t size, image *decoded) {
    static const char damaged[] = "%s: the WebP image is cut short or damaged";
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(bytes, size, &features) != VP8_STATUS_OK) return fail(damaged, path);
    if (features.has_animation) return fail("%s: it is an animation, not one image", path);
    if (!check_image_size(path, (uint64_t)features.height, (uint64_t)features.width)) return false;
    size_t stride = 3 * (size_t)features.width;
    *decoded = (image){features.height, features.width, 3, .orientation = orientation_of(bytes, size),
                       .samples = allocate((size_t)features.height, stride)};
    return WebPDecodeRGBInto(bytes, size, decoded->samples, stride * (size_t)features.height, (int)stride) ||
           fail(damaged, path);
}
