/* The module `core.graphics`. Every shape becomes coloured triangles, which SDL gets in batches. */
#include <math.h>

#include "engine.h"

enum { BATCH_VERTICES = 3 * 1024, MOST_CORNERS = 64 };

/* SDL's software rasteriser overflows on coordinates that are far off the screen. */
#define FARTHEST 4000.0f
#define FULL_TURN 6.2831853f

static const SDL_Color white = {255, 255, 255, 255}, black = {0, 0, 0, 255};

static struct {
    SDL_Renderer *renderer;
    SDL_Vertex vertices[BATCH_VERTICES];
    int count;
} batch;

static void flush(void) {
    if (batch.renderer && batch.count > 0)
        SDL_RenderGeometry(batch.renderer, NULL, batch.vertices, batch.count, NULL, 0);
    batch.count = 0;
}

static void set_blending(SDL_BlendMode mode) {
    flush();
    if (batch.renderer) SDL_SetRenderDrawBlendMode(batch.renderer, mode);
}

static void fill_screen(SDL_Color colour) {
    batch.count = 0;
    if (!batch.renderer) return;
    SDL_SetRenderDrawColor(batch.renderer, colour.r, colour.g, colour.b, 255);
    SDL_RenderClear(batch.renderer);
}

void graphics_begin(SDL_Renderer *renderer) {
    batch.renderer = renderer;
    fill_screen(black);
    set_blending(SDL_BLENDMODE_BLEND);
}

void graphics_end(void) {
    flush();
    batch.renderer = NULL;
}

static SDL_Vertex vertex(float x, float y, SDL_Color colour) {
    SDL_FPoint position = {fminf(fmaxf(x, -FARTHEST), FARTHEST), fminf(fmaxf(y, -FARTHEST), FARTHEST)};
    return (SDL_Vertex){.position = position, .color = colour};
}

static void add_triangle(SDL_Vertex a, SDL_Vertex b, SDL_Vertex c) {
    if (batch.count == BATCH_VERTICES) flush();
    batch.vertices[batch.count++] = a;
    batch.vertices[batch.count++] = b;
    batch.vertices[batch.count++] = c;
}

static void add_quad(SDL_Vertex a, SDL_Vertex b, SDL_Vertex c, SDL_Vertex d) {
    add_triangle(a, b, c);
    add_triangle(a, c, d);
}

static void add_rect(SDL_FRect rect, SDL_Color top, SDL_Color bottom) {
    float right = rect.x + rect.w, base = rect.y + rect.h;
    add_quad(vertex(rect.x, rect.y, top), vertex(right, rect.y, top), vertex(right, base, bottom),
             vertex(rect.x, base, bottom));
}

static Uint8 check_channel(lua_State *L, int argument, const char *name, bool optional) {
    int type = lua_getfield(L, argument, name);
    if (type != LUA_TNUMBER && !(optional && type == LUA_TNIL))
        luaL_argerror(L, argument, lua_pushfstring(L, "colour needs a number in '%s'", name));
    lua_Number level = type == LUA_TNIL ? 255 : lua_tonumber(L, -1);
    lua_pop(L, 1);
    return (Uint8)fmin(fmax(level, 0), 255);
}

/* A colour is {r =, g =, b =} and perhaps `a`, each from 0 to 255. */
static SDL_Color optional_colour(lua_State *L, int argument, SDL_Color colour) {
    if (lua_isnoneornil(L, argument)) return colour;
    luaL_argexpected(L, lua_istable(L, argument), argument, "colour");
    colour.r = check_channel(L, argument, "r", false);
    colour.g = check_channel(L, argument, "g", false);
    colour.b = check_channel(L, argument, "b", false);
    colour.a = check_channel(L, argument, "a", true);
    return colour;
}

/* clear([colour]) */
static int clear(lua_State *L) {
    fill_screen(optional_colour(L, 1, black));
    return 0;
}

/* blend([mode]) */
static int blend(lua_State *L) {
    static const char *const modes[] = {"cover", "add", NULL};
    set_blending(luaL_checkoption(L, 1, "cover", modes) ? SDL_BLENDMODE_ADD : SDL_BLENDMODE_BLEND);
    return 0;
}

/* rectangle(rect [, colour [, colour at the bottom]]) */
static int rectangle(lua_State *L) {
    const SDL_FRect *rect = rect_check(L, 1);
    SDL_Color top = optional_colour(L, 2, white);
    add_rect(*rect, top, optional_colour(L, 3, top));
    return 0;
}

/* circle(centre, radius [, colour [, colour at the rim]]) */
static int circle(lua_State *L) {
    SDL_FPoint centre = point_check(L, 1);
    float radius = (float)luaL_checknumber(L, 2);
    SDL_Color inner = optional_colour(L, 3, white), rim = optional_colour(L, 4, inner);
    if (!(radius > 0)) return 0;
    int sides = (int)fminf(8 + radius / 2, 128);
    SDL_Vertex previous = vertex(centre.x + radius, centre.y, rim);
    for (int side = 1; side <= sides; side++) {
        float angle = FULL_TURN * (float)(side % sides) / (float)sides;
        SDL_Vertex next = vertex(centre.x + radius * cosf(angle), centre.y + radius * sinf(angle), rim);
        add_triangle(vertex(centre.x, centre.y, inner), previous, next);
        previous = next;
    }
    return 0;
}

/* line(from, to [, colour [, width]]) */
static int line(lua_State *L) {
    SDL_FPoint from = point_check(L, 1), to = point_check(L, 2);
    SDL_Color colour = optional_colour(L, 3, white);
    float width = (float)luaL_optnumber(L, 4, 1), length = hypotf(to.x - from.x, to.y - from.y);
    if (!(length > 0)) return 0;
    float x = (from.y - to.y) * width / length / 2, y = (to.x - from.x) * width / length / 2;
    add_quad(vertex(from.x + x, from.y + y, colour), vertex(to.x + x, to.y + y, colour),
             vertex(to.x - x, to.y - y, colour), vertex(from.x - x, from.y - y, colour));
    return 0;
}

/* polygon(corners [, colour [, position [, angle]]]): the first corner must see all the others. */
static int polygon(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_Integer count = luaL_len(L, 1);
    luaL_argcheck(L, count >= 3 && count <= MOST_CORNERS, 1, "needs 3 to 64 corners");
    SDL_Color colour = optional_colour(L, 2, white);
    SDL_FPoint origin = {0, 0}, position = luaL_opt(L, point_check, 3, origin);
    float angle = (float)luaL_optnumber(L, 4, 0), sine = sinf(angle), cosine = cosf(angle);
    SDL_Vertex corners[MOST_CORNERS];
    for (int i = 0; i < count; i++) {
        float lanes[2];
        lua_geti(L, 1, i + 1);
        luaL_argcheck(L, perilune_tovec2(L, -1, lanes), 1, "each corner must be a vec2");
        lua_pop(L, 1);
        corners[i] = vertex(position.x + lanes[0] * cosine - lanes[1] * sine,
                            position.y + lanes[0] * sine + lanes[1] * cosine, colour);
    }
    for (int i = 2; i < count; i++) add_triangle(corners[0], corners[i - 1], corners[i]);
    return 0;
}

static void add_glyph(const Uint8 *rows, SDL_FPoint corner, float dot, SDL_Color colour) {
    for (int row = 0; row < GLYPH_HEIGHT; row++) {
        for (int column = 0; column < GLYPH_WIDTH; column++) {
            SDL_FRect rect = {corner.x + (float)column * dot, corner.y + (float)row * dot, dot, dot};
            if (rows[row] >> (GLYPH_WIDTH - 1 - column) & 1) add_rect(rect, colour, colour);
        }
    }
}

/* text(text, position [, colour [, size of a dot [, alignment]]]) */
static int text(lua_State *L) {
    static const char *const alignments[] = {"left", "centre", "right", NULL};
    size_t length;
    const char *characters = luaL_checklstring(L, 1, &length);
    SDL_FPoint corner = point_check(L, 2);
    SDL_Color colour = optional_colour(L, 3, white);
    float dot = (float)luaL_optnumber(L, 4, 2), advance = dot * (GLYPH_WIDTH + 1);
    float halves_to_the_left = (float)luaL_checkoption(L, 5, "left", alignments);
    corner.x -= floorf(halves_to_the_left * ((float)length * advance - dot) / 2);
    for (size_t i = 0; i < length; i++, corner.x += advance)
        add_glyph(font_glyph(characters[i]), corner, dot, colour);
    return 0;
}

int graphics_open(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"clear", clear}, {"blend", blend},     {"rectangle", rectangle}, {"circle", circle},
        {"line", line},   {"polygon", polygon}, {"text", text},           {NULL, NULL},
    };
    luaL_newlib(L, functions);
    perilune_pushvec2(L, SCREEN_WIDTH, SCREEN_HEIGHT);
    lua_setfield(L, -2, "size");
    return 1;
}
