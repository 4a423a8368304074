// For the other @cu packages only. Nothing here is promised to users.

export { optionNames, optionsFromEnvironment, settingsOf } from './options/settings.ts';
