record Creep from "creep"
record World <sealed> {
  creeps: [Creep],
  tiles: [[int]],
  heights: [i8],
  depths: [i16],
  colours: [u16],
  seeds: [u32],
  any_array: array?,
}
return { World = World }
