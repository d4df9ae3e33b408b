-- only: 64-bit. `os.date` and `os.time`, in any time zone.
local fails = require("support").fails
local function check(time, format, expected)
  local got = os.date("!" .. format, time)
  assert(got == expected, got)
end
local LEAP_DAY = 951829509
check(LEAP_DAY, "%c", "Tue Feb 29 13:05:09 2000")
check(LEAP_DAY, "%a %A %b %h %B %C %d %e %j %m %y %Y", "Tue Tuesday Feb Feb February 20 29 29 060 02 00 2000")
check(LEAP_DAY, "%D %F %x %X %T %R %r", "02/29/00 2000-02-29 02/29/00 13:05:09 13:05:09 13:05 01:05:09 PM")
check(LEAP_DAY, "%u %w %U %W %V %z %Ey %OH%n%t%%\0", "2 2 09 09 09 +0000 00 13\n\t%\0")
check(0, "%e %I %p", " 1 12 AM")
check(-1, "%F %T", "1969-12-31 23:59:59")
check(1104537600, "%F %G-%V %g %U %W", "2005-01-01 2004-53 04 00 00")
check(1230508800, "%F %G-%V %U %W", "2008-12-29 2009-01 52 52")
check(4107542400, "%F", "2100-03-01")
for _, format in ipairs { "%", "%q", "%E", "%Ed", "%Oa" } do
  fails("invalid conversion specifier '" .. format .. "'", os.date, format)
end
fails("cannot be represented", os.date, "%Y", math.maxinteger)
fails("no integer representation", os.date, "%Y", 0.5)

local date = os.date("!*t", LEAP_DAY)
assert(date.year == 2000 and date.month == 2 and date.day == 29 and date.hour == 13 and date.min == 5)
assert(date.sec == 9 and date.wday == 3 and date.yday == 60 and date.isdst == false)
for time = 0, 2000000000, 123456789 do assert(os.time(os.date("*t", time)) == time) end

date = { year = 2023, month = 14, day = 30, min = "-1" }
assert(os.date("%F %T", os.time(date)) == "2024-03-01 11:59:00")
assert(date.year == 2024 and date.month == 3 and date.day == 1 and date.yday == 61 and date.wday == 6)
fails("field 'day' missing in date table", os.time, { year = 2000, month = 1 })
fails("field 'month' is not an integer", os.time, { year = 2000, month = 1.5, day = 1 })
fails("field 'year' is out-of-bound", os.time, { year = math.mininteger, month = 1, day = 1 })
assert(math.type(os.time()) == "integer" and tostring(os.difftime(5, 7)) == "-2.0")
