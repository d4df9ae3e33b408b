local limit <const> = {}
limit = 2                                           --! attempt to assign to const variable 'limit'
local file <closed> = nil                           --! unknown attribute 'closed'
local count: integer = 1                            --! unknown type 'integer'
local function f()
  goto nowhere                                      --! no visible label 'nowhere'
  break                                             --! break outside loop
  print(...)                                        --! cannot use '...'
  ::again::
  ::twice:: f() ::twice::                           --! label 'twice' already defined
end
record Ship : Vessel {                              --! unknown record 'Vessel'
  fuel: u8,                                         --! only for the elements of an array
  fuel: float,                                      --! already has a field 'fuel'
  pilot: Pilot,                                     --! unknown type 'Pilot'
}
record Item from "nowhere"                          --! module not found
record Sword : Item {}
local x = = 1                                       --! unexpected symbol
