import { demangle, shortName } from '@cu/ptx/internal';
import { expect, test } from 'vitest';

test('a symbol is demangled as by c++filt, into its name and parameters', () => {
  expect(demangle('_ZN2ns5scaleIfEEvPT_i')).toEqual({
    name: 'ns::scale<float>',
    params: ['float*', 'int'],
    text: 'void ns::scale<float>(float*, int)',
  });
});

const long = 'x'.repeat(100);

test.for([
  ['a template', '_ZN2ns5scaleIfEEvPT_i', 'ns::scale<float>'],
  ['a constructor of a standard class', '_ZNSaIcEC1Ev', 'std::allocator<char>::allocator'],
  ['a plain name', 'add_six', 'add_six'],
  ['a damaged name', '_Z9f', '_Z9f'],
  ['a variable of a function', '_ZZ6reduceE4tile', 'reduce::tile'],
  ['a kernel in an anonymous namespace', '_ZN12_GLOBAL__N_16hiddenEv', 'hidden'],
  ['a static kernel of relocatable code', '__nv_static_24__8ebdd77e_4_a_cu_counter__Z3bigv', 'big'],
  ['long arguments of arguments', `_Z4sortI6PolicyI100${long}EiEvv`, 'sort<Policy<...>, int>'],
  ['long arguments', `_Z4sortI100${long}Evv`, 'sort<...>'],
])('the short name of %s', ([, symbol, name]) => {
  expect(shortName(symbol)).toBe(name);
});
