// What a Worker loads, by way of the locator that it inherits.

export { connect } from './transport/backend.ts';
