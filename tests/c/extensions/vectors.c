/* Vectors, quaternions, matrices and typed arrays, and how Lua's API sees them. */
#include <perilune.h>

#include "harness.h"

static const float counting[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};

static const struct {
    int (*to)(lua_State *, int, float *);
    void (*check)(lua_State *, int, float *);
} readers[] = {
    {perilune_tovec2, perilune_checkvec2}, {perilune_tovec3, perilune_checkvec3},
    {perilune_tovec4, perilune_checkvec4}, {perilune_toquat, perilune_checkquat},
    {perilune_tomat3, perilune_checkmat3}, {perilune_tomat4, perilune_checkmat4},
};

static void push_one_of_each(lua_State *L) {
    perilune_pushvec2(L, 1, 2);
    perilune_pushvec3(L, 1, 2, 3);
    perilune_pushvec4(L, 1, 2, 3, 4);
    perilune_pushquat(L, 1, 2, 3, 4);
    perilune_pushmat3(L, counting);
    perilune_pushmat4(L, counting);
}

/* Lanes that were not written print as 0. */
static void print_lanes(const float lanes[16]) {
    for (int i = 0; i < 16; i++) printf(i < 15 ? "%g " : "%g\n", lanes[i]);
}

TEST(types) {
    push_one_of_each(L);
    push(L, "array.new('u8', 1), &_G.x, 1, io.stdout");
    for (int index = 1; index <= lua_gettop(L) + 1; index++)
        printf("%d is %d, userdata %d, with a block %d\n", perilune_type(L, index), lua_type(L, index),
               lua_isuserdata(L, index), lua_touserdata(L, index) != NULL);
    for (int index = 1; index <= 6; index++, lua_pop(L, 1)) puts(luaL_tolstring(L, index, NULL));
}

TEST(each_reader_takes_only_its_own_type) {
    push_one_of_each(L);
    push(L, "{x = 1, y = 2}");
    for (int reader = 0; reader < COUNT(readers); reader++) {
        float tested[16] = {0}, checked[16] = {0};
        for (int index = 1; index <= 8; index++) printf("%d", readers[reader].to(L, index, tested));
        putchar('\n');
        readers[reader].check(L, reader + 1, checked);
        print_lanes(tested);
        print_lanes(checked);
    }
}

TEST(errors_name_the_types) {
    float lanes[16];
    push_one_of_each(L);
    TRY(perilune_checkvec2(L, 2, lanes));
    TRY(perilune_checkvec4(L, 4, lanes));
    TRY(perilune_checkmat4(L, 7, lanes));
    TRY(luaL_checknumber(L, 1));
    TRY(luaL_checkudata(L, 6, "Tile"));
}

TEST(lua_operations_work_on_vectors) {
    push(L, "vec3(1, 2, 3)");
    TRY(lua_getfield(L, 1, "z"), lua_getfield(L, 1, "dot"));
    TRY(lua_pushnumber(L, 2), lua_arith(L, LUA_OPMUL), luaL_tolstring(L, 1, NULL));
    TRY(perilune_pushvec3(L, 1, 2, 3), SHOW(lua_rawequal(L, 1, 2)));
    TRY(lua_pushnumber(L, 2), lua_setfield(L, 1, "x"));
    TRY(SHOW(lua_rawlen(L, 1)), SHOW(lua_getiuservalue(L, 1, 1)));
}

TEST(no_lane_can_forge_another_type) {
    int forged = 0;
    for (int32_t bits = -200; bits < 0; bits++, lua_pop(L, 1)) {
        float lane;
        memcpy(&lane, &bits, sizeof lane);
        perilune_pushvec4(L, lane, lane, lane, lane);
        forged += perilune_type(L, -1) != PERILUNE_TVEC4;
        float *lanes = perilune_newarray(L, PERILUNE_AVEC4, 1);
        memcpy(&lanes[3], &bits, sizeof lane);
        lua_geti(L, -1, 1);
        forged += perilune_type(L, -1) != PERILUNE_TVEC4;
        lua_pop(L, 2);
    }
    SHOW(forged);
}

TEST(arrays_of_every_kind) {
    for (int kind = PERILUNE_AU8; kind <= PERILUNE_AMAT4; kind++, lua_settop(L, 0)) {
        size_t length = 0;
        void *elements = perilune_newarray(L, kind, 3);
        bool same = perilune_toarray(L, 1, kind, &length) == elements &&
                    perilune_checkarray(L, 1, kind, NULL) == elements;
        bool other = perilune_toarray(L, 1, kind % PERILUNE_AMAT4 + 1, NULL);
        lua_geti(L, 1, 3);
        printf("same %d, other kind %d, %zu of %s\n", same, other, length, luaL_tolstring(L, -1, NULL));
    }
}

TEST(host_and_script_share_the_elements) {
    float(*points)[3] = perilune_newarray(L, PERILUNE_AVEC3, 2);
    memcpy(points, counting, 2 * sizeof *points);
    lua_pushvalue(L, 1);
    lua_setglobal(L, "points");
    run(L, "points[1] = points[2] * 10");
    SHOW((double)points[0][2]);
    points = perilune_resizearray(L, 1, 1000);
    points[999][0] = 7;
    DO(push(L, "#points, tostring(points[2]), tostring(points[1000])"));
    perilune_pushvec3(L, 1, 1, 1);
    lua_seti(L, 1, 1001);
    SHOW(luaL_len(L, 1));
}

TEST(misusing_arrays) {
    size_t length = 99;
    push(L, "array.new('string', 2), array.new('u8', 0), {}");
    TRY(SHOW(perilune_resizearray(L, 1, 5)), SHOW(luaL_len(L, 1)));
    TRY(SHOW(perilune_toarray(L, 2, PERILUNE_AU8, &length)), SHOW(length));
    TRY(SHOW(perilune_toarray(L, 3, PERILUNE_AU8, NULL)), SHOW(perilune_toarray(L, 2, 99, NULL)));
    TRY(perilune_checkarray(L, 2, PERILUNE_AF32, NULL));
    TRY(perilune_checkarray(L, 3, PERILUNE_AF32, NULL));
    TRY(perilune_resizearray(L, 3, 1));
    TRY(perilune_resizearray(L, 2, SIZE_MAX));
    TRY(perilune_newarray(L, 0, 1));
    TRY(perilune_newarray(L, PERILUNE_AMAT4, SIZE_MAX / 8));
    TRY(lua_pushinteger(L, 256), lua_seti(L, 2, 1));
}

TEST(opening_only_these_libraries) {
    L = luaL_newstate();
    perilune_openlibs(L);
    DO(push(L, "vec2(3, 4):length(), #array.new('u8', 2), print"));
    lua_close(L);
}
